from django.tasks import task


@task
def in_tasks_py():
    return "found"
