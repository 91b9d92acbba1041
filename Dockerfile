FROM python:3.11-slim

COPY . /tmp/tilecast
RUN pip install --no-cache-dir -c /tmp/tilecast/constraints.txt "/tmp/tilecast[cluster]" && rm -r /tmp/tilecast

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 1000 --create-home tilecast && install -d -o tilecast /packages /results
USER tilecast
WORKDIR /results
ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["tilecast"]
CMD ["demo"]
