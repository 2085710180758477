"""Custom operator packages, in the vendor's OPP layout."""
