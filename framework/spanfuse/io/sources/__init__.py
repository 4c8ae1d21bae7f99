"""From the parts that readers find in users' files to tables and matrices whose rows agree."""
