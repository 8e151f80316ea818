"""Links with credit-based flow control, within a die and between dies."""
