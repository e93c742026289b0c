"""One module for each form of file. `halflit.data.reading` chooses among them."""
