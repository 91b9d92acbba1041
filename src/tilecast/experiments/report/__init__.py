"""`tilecast report`: one HTML page, with its figures and tables as files for a paper."""
