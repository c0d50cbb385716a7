"""One module for each command: it parses options, calls one public function and prints."""
