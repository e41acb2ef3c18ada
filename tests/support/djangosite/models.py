import uuid

from django.db import models

from erelong import Job


class Named(models.Model):
    name = models.CharField(max_length=50, default="")

    class Meta:
        abstract = True


class NameOfPlace(Job):
    """Defined while the app registry is still loading, and before its field's model."""

    place: "Place"

    def perform(self):
        return self.place.name


class Visible(models.Manager):
    def get_queryset(self):
        return super().get_queryset().exclude(name="hidden")


class Place(Named):
    objects = Visible()


class Cafe(Place):
    pass


class Landmark(Place):
    class Meta:
        proxy = True


class ByUuid(Named):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)


class ByText(Named):
    id = models.TextField(primary_key=True)


class ByMoment(Named):
    id = models.DateTimeField(primary_key=True)


class ByBytes(Named):
    id = models.BinaryField(primary_key=True)


class ByPair(Named):
    pk = models.CompositePrimaryKey("place", "day")
    place = models.ForeignKey(Place, models.CASCADE)
    day = models.DateField()
