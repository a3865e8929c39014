"""Each network's one definition, in torch. Imported only to export, to train or to run on a GPU."""
