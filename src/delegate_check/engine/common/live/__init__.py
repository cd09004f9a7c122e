"""What all real servers share. The token and the rules stay in the parent process, and the subject runs in a job."""
