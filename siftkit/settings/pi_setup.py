"""`model_key` has moved to the catalogue."""

from siftkit.engine.ledger.catalogue import model_key as model_key
