"""The jobs that users run, one public function each."""
