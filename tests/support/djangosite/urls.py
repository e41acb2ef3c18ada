from django.tasks import task

urlpatterns = []


@task
def beside_a_view():
    return "found"


@task(backend="immediate")
def declared_elsewhere():
    return "found"
