"""The live editor: a page on this computer, or a notebook widget, with the derivation in Python behind it."""
