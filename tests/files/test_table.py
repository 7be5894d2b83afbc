import numpy as np
import pytest


@pytest.fixture
def table(opened, tmp_path):
    path = tmp_path / "draws.csv"
    path.write_text(
        ".Chain,n,lp__,theta[1],theta[2],theta_raw,Z.1.2,weight,label\n"
        "1,11,nan,0.1,0.2,0.3,0.4,70,a\n"
        "1,12,inf,1.5,1.6,1.7,1.8,65,b\n"
        "2,13,-3,2.9,2.1,2.2,2.3,80,c\n"
    )
    return opened(path)


@pytest.mark.parametrize(
    ("include", "exclude", "chosen"),
    [
        ([], ["n"], ["theta[1]", "theta[2]", "theta_raw", "Z.1.2", "weight", "label"]),
        ([], ["theta*"], ["n", "Z.1.2", "weight", "label"]),
        (["theta[1]", "n"], [], ["n", "theta[1]"]),
        (["theta"], [], ["theta[1]", "theta[2]"]),
        (["theta[*]"], ["theta.2"], ["theta[1]"]),
        (["Z[1,2]"], [], ["Z.1.2"]),
        (["[Zw]*"], [], ["Z.1.2", "weight"]),
    ],
)
def test_choosing_columns(table, include, exclude, chosen):
    assert list(table.choose(include, exclude)) == chosen


def test_a_choice_of_nothing_is_refused(table):
    with pytest.raises(ValueError, match=r"No column matches 'wieght'.* are weight"):
        table.choose(exclude=["wieght"])
    with pytest.raises(ValueError, match="no column is left"):
        table.choose(exclude=["*"])


def test_files_are_joined_by_column_name(opened, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1.5,2.5\n")
    (tmp_path / "2.csv").write_text("b;a\n4,5;3,5\n")
    table = opened(tmp_path / "1.csv", tmp_path / "2.csv")
    assert table.numbers(["a", "b"]).tolist() == [[1.5, 2.5], [3.5, 4.5]]


def test_a_folder_or_a_missing_file_is_refused(opened, tmp_path):
    with pytest.raises(ValueError, match="folder"):
        opened(tmp_path)
    with pytest.raises(ValueError, match=r"absent\.csv: No such file"):
        opened(tmp_path / "absent.csv")


@pytest.fixture
def read_array(opened, tmp_path):
    def read_array(array):
        np.save(tmp_path / "draws.npy", array)
        return opened(tmp_path / "draws.npy")

    return read_array


@pytest.mark.parametrize("shape", [(24,), (12, 2), (3, 4, 2)])
@pytest.mark.parametrize("dtype", ["f4", ">f8", "i8", "?"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_become_rows(read_array, shape, dtype, order):
    array = np.arange(24).reshape(shape).astype(dtype, order=order)
    table = read_array(array)
    expected = array.reshape(24 if len(shape) == 1 else 12, -1)
    np.testing.assert_array_equal(table.values(table.choose()), expected)


def test_an_array_is_not_copied(read_array):
    table = read_array(np.ones((2, 5, 3)))
    assert not table.values(table.choose()).flags.writeable


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_in_batches_and_parts(read_array, order):
    array = np.arange(3000.0).reshape(3, 500, 2)
    table = read_array(array.copy(order))
    kinds = table.choose()
    for pieces in list(table.batches(kinds)), [part.values(kinds) for part in table.parts()]:
        assert len(pieces) > 2
        np.testing.assert_array_equal(np.concatenate(pieces), array.reshape(-1, 2))


def test_nan_in_an_array_matters_only_in_a_chosen_column(read_array):
    table = read_array([[1, 2], [3, 4], [5, np.nan]])
    assert table.numbers(["column_1"]).tolist() == [[1], [3], [5]]
    with pytest.raises(ValueError, match="row 3, column 'column_2' is nan"):
        table.values(table.choose())


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, {}]), "file of numbers"),
        (np.ones(3, complex), "complex128"),
        (np.ones((0, 3)), r"shape \(0, 3\)"),
        (np.ones((2, 2, 2, 2)), "shape"),
    ],
)
def test_other_arrays_are_refused(read_array, array, message):
    with pytest.raises(ValueError, match=message):
        read_array(array)
