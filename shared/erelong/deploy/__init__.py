"""Building an application for Lambda, and deploying it through SAM."""
