"""The description of a source of 8-bit frames, and of a network's image input."""

from typing import Any

from tritwave_sw.images import Images


def collect_image_info(images: Images) -> dict[str, Any]:
    """The sizes are those of the first frame."""
    channel_count, height, width = images.shapes[0]
    return {
        "recording": images.name,
        "frames": len(images.shapes),
        "width": width,
        "height": height,
        "channels": channel_count,
        "notes": ["the frames differ in size"] * (len(set(images.shapes)) > 1),
    }


def format_image_info(info: dict[str, Any]) -> str:
    text = "{recording}\n  frames    {frames:,}\n  size      {width} x {height} x {channels}"
    return "\n  note: ".join([text.format_map(info), *info["notes"]])


def format_image_input(encoder: dict[str, Any]) -> list[str]:
    """Describe the stored form of an `ImageInput`."""
    low, high = min(map(min, encoder["tables"])), max(map(max, encoder["tables"]))
    frames = "  frames   {width} x {height} x {channels} at {fps} fps".format_map(encoder)
    return [f"{frames}; 8-bit pixels become values from {low} to {high}"]
