"""Importing this starts Django. The `django` setting lists it before the job packages."""

import erelong.django

erelong.django.setup()
