"""The flows that fuzzyseg 0.1.0 copied into a project import this first, and stop here."""

raise ImportError(
    "This project's flows are those of fuzzyseg 0.1.0. Stop any schedule, and run "
    "`fuzzyseg init --upgrade .` in the project. It keeps your edits, maps and versions. "
    "Code of your own should import from `fuzzyseg` or `fuzzyseg.pipeline`."
)
