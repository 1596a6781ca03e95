from dataclasses import dataclass, replace

from cacscore.examination import Examination
from cacscore.labels import Labels
from cacscore.result import Result
from cacscore.scan import Scan


@dataclass(frozen=True, eq=False)
class Scored:
    """A result with the scan and labels behind it, which is what every writer takes."""

    examination: Examination
    labels: Labels
    result: Result

    @property
    def scan(self) -> Scan:
        return self.examination.scan

    def with_warnings(self, more: tuple[str, ...]) -> Scored:
        return replace(self, result=replace(self.result, warnings=self.result.warnings + more))
