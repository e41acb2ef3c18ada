from lxml import etree

from erelong import Job
from erelong.sqlalchemy import enqueue_on_commit, register_models
from invoicing.database import Base, Invoice, Session

register_models(Base, Session)


class RenderInvoice(Job):
    invoice: Invoice

    def perform(self) -> None:
        element = etree.Element("invoice", customer=self.invoice.customer)
        with Session.begin() as session:
            session.add(self.invoice)
            self.invoice.xml = etree.tostring(element, encoding="unicode")


def create_invoice(customer: str) -> str:
    """What the web app calls. Returns the job's id."""
    with Session.begin() as session:
        session.add(invoice := Invoice(customer=customer))
        session.flush()
        return enqueue_on_commit(session, RenderInvoice(invoice=invoice)).id
