"""Results of the assurance tools, and the reports made from them."""
