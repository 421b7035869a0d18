"""The figures of the Overview and of `aim usage`: cost, waste, savings and what is going on."""
