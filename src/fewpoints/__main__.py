from fewpoints.cli import main

raise SystemExit(main())
