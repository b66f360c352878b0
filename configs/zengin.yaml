# A Japanese bank transfer file (Zengin, general transfer): 120-byte records in Shift_JIS, whose first digit is their
# type. Each type becomes a table. A record that no table takes is warned of.

output: transfers
inputs: [drop/zengin]
format: fixed
encoding: cp932
record_bytes: 120        # leave this out if your bank ends each record in CRLF
trim: true
skip_records: "^9"       # the end record holds nothing

tables:
  batches:
    keep_records: "^1"
    widths: [1, 2, 1, 10, 40, 4, 4, 15, 3, 15, 1, 7, 17]
    columns: [type, kind, code_set, client, client_name, month_day, bank, bank_name, branch, branch_name,
              account_type, account, filler]

  payments:
    keep_records: "^2"
    widths: [1, 4, 15, 3, 15, 4, 1, 7, 30, 10z, 1, 20, 1, 1, 7]
    columns: [type, bank, bank_name, branch, branch_name, clearing_house, account_type, account, payee, yen,
              is_new, reference, method, reference_kind, filler]

  totals:
    keep_records: "^8"
    widths: [1, 6z, 12z, 101]
    columns: [type, count, yen, filler]
