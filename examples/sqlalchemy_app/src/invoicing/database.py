import os

from sqlalchemy import NullPool, create_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

# On Lambda, Erelong has loaded this secret before it imports the application.
engine = create_engine(os.environ["DATABASE_URL"], poolclass=NullPool)
Session = sessionmaker(engine)


class Base(DeclarativeBase):
    pass


class Invoice(Base):
    __tablename__ = "invoices"
    id: Mapped[int] = mapped_column(primary_key=True)
    customer: Mapped[str]
    xml: Mapped[str | None]
