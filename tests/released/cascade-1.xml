<?xml version="1.0"?>
<opencv_storage>
<cascade type_id="opencv-cascade-classifier">
<stageType>BOOST</stageType>
<featureType>HAAR</featureType>
<height>24</height>
<width>24</width>
<featureParams>
<maxCatCount>0</maxCatCount>
</featureParams>
<stageNum>3</stageNum>
<stages>
<_>
<maxWeakCount>3</maxWeakCount>
<stageThreshold>-4.7080426992922247e-01</stageThreshold>
<weakClassifiers>
<_>
<internalNodes>0 -1 0 -3.1250000000000000e-01</internalNodes>
<leafValues>4.2427358031272888e-01 -4.3887785077095032e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 1 1.8750000000000000e-01</internalNodes>
<leafValues>-4.9986878037452698e-01 3.0500987172126770e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 2 9.3750000000000000e-02</internalNodes>
<leafValues>-4.3164992332458496e-01 4.7949329018592834e-01</leafValues>
</_>
</weakClassifiers>
</_>
<_>
<maxWeakCount>9</maxWeakCount>
<stageThreshold>-7.5342929363250732e-01</stageThreshold>
<weakClassifiers>
<_>
<internalNodes>0 -1 0 -3.1250000000000000e-01</internalNodes>
<leafValues>4.2427358031272888e-01 -4.3887785077095032e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 1 1.8750000000000000e-01</internalNodes>
<leafValues>-4.9986878037452698e-01 3.0500987172126770e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 2 9.3750000000000000e-02</internalNodes>
<leafValues>-4.3164992332458496e-01 4.7949329018592834e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 3 9.3750000000000000e-02</internalNodes>
<leafValues>-4.7635859251022339e-01 2.5041812658309937e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 4 7.1875000000000000e-01</internalNodes>
<leafValues>-3.5683733224868774e-01 3.9385703206062317e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 5 3.1250000000000000e-01</internalNodes>
<leafValues>-4.6968343853950500e-01 2.2126021981239319e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 6 9.3750000000000000e-02</internalNodes>
<leafValues>1.7192174494266510e-01 -4.7678008675575256e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 7 2.5000000000000000e-01</internalNodes>
<leafValues>-4.1352030634880066e-01 2.5660923123359680e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 8 1.8750000000000000e-01</internalNodes>
<leafValues>-4.5996993780136108e-01 2.3349417746067047e-01</leafValues>
</_>
</weakClassifiers>
</_>
<_>
<maxWeakCount>18</maxWeakCount>
<stageThreshold>7.2353551679494066e-01</stageThreshold>
<weakClassifiers>
<_>
<internalNodes>0 -1 0 -3.1250000000000000e-01</internalNodes>
<leafValues>4.2427358031272888e-01 -4.3887785077095032e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 1 1.8750000000000000e-01</internalNodes>
<leafValues>-4.9986878037452698e-01 3.0500987172126770e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 2 9.3750000000000000e-02</internalNodes>
<leafValues>-4.3164992332458496e-01 4.7949329018592834e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 3 9.3750000000000000e-02</internalNodes>
<leafValues>-4.7635859251022339e-01 2.5041812658309937e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 4 7.1875000000000000e-01</internalNodes>
<leafValues>-3.5683733224868774e-01 3.9385703206062317e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 5 3.1250000000000000e-01</internalNodes>
<leafValues>-4.6968343853950500e-01 2.2126021981239319e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 6 9.3750000000000000e-02</internalNodes>
<leafValues>1.7192174494266510e-01 -4.7678008675575256e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 7 2.5000000000000000e-01</internalNodes>
<leafValues>-4.1352030634880066e-01 2.5660923123359680e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 8 1.8750000000000000e-01</internalNodes>
<leafValues>-4.5996993780136108e-01 2.3349417746067047e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 9 -9.3750000000000000e-02</internalNodes>
<leafValues>3.1938198208808899e-01 -4.7647729516029358e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 10 -3.4375000000000000e-01</internalNodes>
<leafValues>2.4314258992671967e-01 -4.8714506626129150e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 11 -1.2500000000000000e-01</internalNodes>
<leafValues>2.9574134945869446e-01 -4.2880648374557495e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 12 -1.8750000000000000e-01</internalNodes>
<leafValues>2.6166722178459167e-01 -4.6451920270919800e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 13 5.9375000000000000e-01</internalNodes>
<leafValues>-2.8786128759384155e-01 3.5391825437545776e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 14 -1.5625000000000000e-01</internalNodes>
<leafValues>3.5134741663932800e-01 -3.7599650025367737e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 15 0.0000000000000000e+00</internalNodes>
<leafValues>-4.5400187373161316e-01 2.0878043770790100e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 16 -2.8125000000000000e-01</internalNodes>
<leafValues>3.0185461044311523e-01 -4.1278290748596191e-01</leafValues>
</_>
<_>
<internalNodes>0 -1 17 2.1875000000000000e-01</internalNodes>
<leafValues>-2.0373547077178955e-01 4.7028347849845886e-01</leafValues>
</_>
</weakClassifiers>
</_>
</stages>
<features>
<_>
<rects>
<_>3 5 21 6 3.8412697315216064e+00</_>
<_>5 1 16 14 -2.1607143878936768e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>11 3 9 2 2.6888889312744141e+01</_>
<_>7 0 17 9 -3.1633987426757812e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>20 2 2 4 6.0500000000000000e+01</_>
<_>20 2 4 4 -3.0250000000000000e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>19 10 4 7 1.7285715103149414e+01</_>
<_>19 6 4 18 -6.7222223281860352e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>0 13 5 4 2.4200000762939453e+01</_>
<_>0 19 3 5 -3.2266666412353516e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>5 2 5 4 2.4200000762939453e+01</_>
<_>5 6 3 4 -4.0333332061767578e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>3 6 2 6 4.0333332061767578e+01</_>
<_>3 12 2 6 -4.0333332061767578e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>1 14 4 4 3.0250000000000000e+01</_>
<_>1 18 3 6 -2.6888889312744141e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>20 10 2 8 3.0250000000000000e+01</_>
<_>19 5 5 19 -5.0947370529174805e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>11 16 2 2 1.2100000000000000e+02</_>
<_>6 13 11 6 -7.3333334922790527e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>4 7 17 2 1.4235294342041016e+01</_>
<_>4 1 17 13 -2.1900453567504883e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>8 16 4 4 3.0250000000000000e+01</_>
<_>6 10 9 14 -3.8412697315216064e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>16 7 4 2 6.0500000000000000e+01</_>
<_>13 2 9 11 -4.8888888359069824e+00</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>9 12 9 2 2.6888889312744141e+01</_>
<_>9 16 8 2 -3.0250000000000000e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>0 13 2 11 2.2000000000000000e+01</_>
<_>1 11 2 5 -2.4200000762939453e+01</_>
<_>0 18 4 4 -1.5125000000000000e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>18 5 5 13 7.4461536407470703e+00</_>
<_>18 6 2 6 -2.0166666030883789e+01</_>
<_>21 11 3 8 -1.0083333015441895e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>7 3 2 5 4.8400001525878906e+01</_>
<_>5 3 7 3 -2.3047618865966797e+01</_>
</rects>
<tilted>0</tilted>
</_>
<_>
<rects>
<_>4 12 18 3 8.9629631042480469e+00</_>
<_>4 11 18 7 -3.8412697315216064e+00</_>
</rects>
<tilted>0</tilted>
</_>
</features>
</cascade>
</opencv_storage>
