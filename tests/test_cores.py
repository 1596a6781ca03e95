import threading

import pytest

from cacscore.cores import in_parallel


def test_work_runs_side_by_side_and_comes_back_in_order(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    second_is_done = threading.Event()

    def work(number):
        if number == 0:
            assert second_is_done.wait(30)
        second_is_done.set()
        return number

    assert list(in_parallel(work, range(5))) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("threads", ["1", "2"])
def test_an_error_reaches_the_caller(monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    with pytest.raises(ZeroDivisionError):
        list(in_parallel(lambda number: 1 / number, [2, 1, 0, 3]))
