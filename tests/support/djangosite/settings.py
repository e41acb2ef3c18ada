import os

SECRET_KEY = "tests"
INSTALLED_APPS = ["djangosite", "erelong.django"]
ROOT_URLCONF = "djangosite.urls"
TIME_ZONE = "Asia/Tokyo"
LOGGING_CONFIG = None
DATABASES = {
    alias: {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": f"{os.environ['DJANGOSITE_FOLDER']}/{alias}.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {"init_command": "PRAGMA synchronous=OFF"},
    }
    for alias in ("default", "other")
}
TASKS = {
    "default": {"BACKEND": "erelong.django.Backend", "OPTIONS": {"queues": {"emails": "low"}}},
    "retrying": {
        "BACKEND": "erelong.django.Backend",
        "OPTIONS": {"max_attempts": 3, "backoff": 60},
    },
    "immediate": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"},
}
