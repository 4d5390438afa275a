"""Every figure, drawn for one column of a paper."""
