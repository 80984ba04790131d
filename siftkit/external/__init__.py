"""Running other people's tools on recorded text. Nothing here knows a price."""
