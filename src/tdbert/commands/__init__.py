"""A file for each command: its public function, whose keywords are its flags."""
