"""Tables, figures and the web page, made from the result files alone."""
