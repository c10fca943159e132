"""The parent's decisions: results, dispatch, locks and limits. Does no I/O and reads no clock."""
