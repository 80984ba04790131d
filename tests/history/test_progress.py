from benchmarks.histories import large_session
from siftkit.engine.ledger.catalogue import Catalogue
from siftkit.history.history import History
from siftkit.reports.savings.report import savings
from siftkit.scenario.choices import Choices


def test_progress_moves_within_one_file(tmp_path):
    large_session(path := tmp_path / "large.jsonl", 1.5)
    shares = []
    savings(History([str(path)], Choices(), Catalogue(), progress=shares.append), "source")
    assert shares == sorted(shares)
    assert {int(10 * each) for each in shares} >= {0, 1, 2, 3, 4, 5, 6, 10}
