"""A whole corpus, for `difffuzz report`: a page for the browser, a summary and a table."""
