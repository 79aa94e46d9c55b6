"""What attention is worth: the default network beside two controls, on five paired runs.

network    `gkat.fit` with the defaults, which picks among its candidates on validation.
control    No attention, and label means as inputs. It is the best on validation of the defaults
           under attention=0, and of the network's own hyperparameters at another depth. Run 0
           tries 1, 2, 6 and 15 layers, and the later runs take the depth that validated best.
           Above 2 layers it gets batch normalisation and 32 channels, as the deep defaults do.
constant   The defaults with the same masks, but with queries and keys of zero.

A run has its own seed, and its own split where the data brings none.
"""
