"""The online judge: storage, a queue of workers, and the site in front of them."""
