"""What a job class or an enqueue can opt into. A job that uses none pays for none."""
