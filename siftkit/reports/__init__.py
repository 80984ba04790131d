"""The reports: sessions in, rows out."""
