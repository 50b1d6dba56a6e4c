"""From a `Study` to a `PreparedStudy`. Timing, phases, labels, alignment and artifacts are decided here, once."""
