"""Read a user's file into a DataFrame. `reader.read_table` is the entry point.

Text files (`delimited`) and workbooks (`excel`) become a raw table of strings (`raw`). `layout`
and `footers` locate its header and data rows, and `parsing` gives each column a type. Parquet
(`reader`) and Stata, SAS and SPSS files (`statistical`) store their own names and types.
"""
