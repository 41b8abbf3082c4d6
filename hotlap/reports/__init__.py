"""report.html: one page about one run or several, which needs no server or network."""
