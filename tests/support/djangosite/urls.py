import django

urlpatterns = []

if django.VERSION >= (6, 0):
    from django.tasks import task

    @task
    def beside_a_view():
        return "found"

    @task(backend="immediate")
    def declared_elsewhere():
        return "found"
