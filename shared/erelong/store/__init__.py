"""Reading and writing the ledger, its index and the bucket, on whichever backend is in use."""
