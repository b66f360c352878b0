# Mainframe records in EBCDIC, sent as binary. Their COBOL layout, and what it becomes here:
#
#   05 NAME     PIC X(10).                 10     text
#   05 AMOUNT   PIC S9(7)V99 COMP-3.       5p2    five bytes of packed decimal, with two decimal places
#   05 FEE      PIC S9(5)V99.              7z2    seven bytes of zoned decimal
#   05 ITEMS    PIC S9(4) COMP.            2b     a two-byte binary integer

output: ledger
inputs: [drop/ledger]
format: fixed
encoding: cp037
record_bytes: 24         # or `variable`, if each record follows its length (RECFM=V or VB)
widths: [10, 5p2, 7z2, 2b]
columns: [name, amount, fee, items]
trim: true
