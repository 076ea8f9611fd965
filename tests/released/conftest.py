# difffuzz's plugin would replay these entries as tests of their own. test_released.py does that.
collect_ignore = ["corpus"]
