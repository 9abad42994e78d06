# Land cover from optical satellite or aerial bands.
postprocess:
  min_size: 8 # the smallest mapped patch: pixels, or an area such as 0.5 ha
  rejudge: true # smaller ones join the neighbour that they most resemble
