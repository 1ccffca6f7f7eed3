"""What `cloudops serve` runs: one web application made of Clouddriver's protocol, the JSON API and the console."""
