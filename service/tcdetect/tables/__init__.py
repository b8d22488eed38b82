"""Tables of text as people and spreadsheets save them."""
