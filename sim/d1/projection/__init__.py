"""An analytic model, fitted to the RTL, of systems too large to simulate."""
