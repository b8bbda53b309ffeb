"""The synthesis head, which applies the last layer's gains to the bands and adds them up."""
