# check=skip=FromPlatformFlagConstDisallowed

# The snes9x core and BizHawk have no build for Linux on Arm, so Apple Silicon emulates this image.
FROM --platform=linux/amd64 python:3.14-slim-bookworm

# From mono-complete on, these are what BizHawk needs. BizHawk itself and ROMs are mounted.
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      mono-complete xvfb libopenal1 liblua5.4-0 lsb-release procps \
 && rm -rf /var/lib/apt/lists/*

# The dependencies come first, so that a change to the source does not download them again.
# TORCH_BUILD=cu126 suits cards older than Turing. torch 2.14.1 is the last to have it.
ARG TORCH_BUILD
COPY pyproject.toml constraints.txt /source/
RUN python3 -m venv /opt/hotlap \
 && python3 -c "import tomllib; print(*tomllib.load(open('/source/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" > /source/requirements.txt \
 && /opt/hotlap/bin/pip install --no-cache-dir --constraint /source/constraints.txt --requirement /source/requirements.txt \
      ${TORCH_BUILD:+torch==2.14.1+$TORCH_BUILD --extra-index-url https://download.pytorch.org/whl/$TORCH_BUILD}
COPY . /source/
RUN /opt/hotlap/bin/pip install --no-cache-dir --no-deps /source && rm -rf /source

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 hotlap \
 && install -d -o hotlap -g hotlap -m 700 /state /state/monitoring /runs

USER 1000:1000
ENV PATH=/opt/hotlap/bin:$PATH HOME=/home/hotlap HOTLAP_HOME=/state
WORKDIR /runs
CMD ["hotlap", "--help"]
