"""Files of draws in, files of chosen rows out. Start from `reading` and `writing`."""
