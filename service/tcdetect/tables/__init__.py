"""Tables of text as people and spreadsheets save them. Every CSV file is read and written here."""

__all__ = ["angles", "csv_output", "dates", "rows", "sheet", "units", "winds"]
