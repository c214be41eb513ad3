import requests
from requests.adapters import HTTPAdapter, Retry


def ask(api, path, **query):
    """Prefect's server answers 503 while its SQLite file is locked, and its own client then tries again too."""
    with requests.Session() as session:
        session.trust_env = False
        retry = Retry(8, status_forcelist=[503], allowed_methods=None, backoff_factor=0.25)
        session.mount("http://", HTTPAdapter(max_retries=retry))
        (answer := session.post(f"{api}/{path}", json=query)).raise_for_status()
        return answer.json()
