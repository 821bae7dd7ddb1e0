"""python shop.py FOLDER < posts.json: the pages of a django-oscar shop with its stock templates."""

import json
import sys
from pathlib import Path

import django
import oscar
from django.conf import settings
from oscar import defaults

_PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
    "oscar.apps.search.context_processors.search_form",
    "oscar.apps.checkout.context_processors.checkout",
    "oscar.core.context_processors.metadata",
]
out = Path(sys.argv[1])
settings.configure(
    **{name: value for name, value in vars(defaults).items() if name.isupper()},
    INSTALLED_APPS=[*oscar.INSTALLED_APPS, "sorl.thumbnail"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "oscar.apps.basket.middleware.BasketMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": _PROCESSORS},
        }
    ],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    HAYSTACK_CONNECTIONS={"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}},
    ROOT_URLCONF=__name__,
    SECRET_KEY="benchmark",
    ALLOWED_HOSTS=["testserver"],
    SITE_ID=1,
    STATIC_URL="/static/",
    MEDIA_URL="/media/",
    MEDIA_ROOT=str(out / "media"),
)
django.setup()

from django.apps import apps  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import include, path  # noqa: E402
from oscar.apps.catalogue.categories import create_from_breadcrumbs  # noqa: E402

urlpatterns = [path("", include(apps.get_app_config("oscar").urls[0]))]
call_command("migrate", verbosity=0)
model = apps.get_model
books = model("catalogue.ProductClass").objects.create(name="Book")
partner = model("partner.Partner").objects.create(name="Warehouse")
products = []
for number, post in enumerate(json.load(sys.stdin)):
    product = model("catalogue.Product").objects.create(
        title=post["title"],
        upc=f"978{number * 7919:010}",
        description="\n".join(post["html"].split("</p>\n")[:3]),
        product_class=books,
    )
    product.categories.add(create_from_breadcrumbs(f"Books > {post['topic']}"))
    product.stockrecords.create(
        partner=partner, partner_sku=product.upc, price=5 + number, num_in_stock=number % 9
    )
    for rank, other in enumerate(products[-3:]):
        product.primary_recommendations.create(recommendation=other, ranking=rank)
    products.append(product)
for product in products:
    url = product.get_absolute_url()
    (folder := out / url.strip("/")).mkdir(parents=True)
    (folder / "index.html").write_bytes(Client().get(url).content)
