"""Pages that show and judge a result. Each is one file that needs no network."""

from fuzzyseg.report.run import thumbnail, write_report

__all__ = ["thumbnail", "write_report"]
