"""One change at a time for each AWS account id, region and cluster."""
